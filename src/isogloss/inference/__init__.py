"""From windows to answers: one scorer, one accumulator, decisions, timelines and live audio."""
