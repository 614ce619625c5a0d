"""From a corpus to a model: the data set, held-out scores, recipes, training and adaptation."""
