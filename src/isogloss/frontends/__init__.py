"""What systems read. A new front end is one file and one line in `SOURCES`."""

from isogloss.frontends.base import Source
from isogloss.frontends.but import But
from isogloss.frontends.classifier import Classifier
from isogloss.frontends.ctc import Ctc
from isogloss.frontends.encoder import Encoder
from isogloss.frontends.mfcc import Mfcc
from isogloss.frontends.sphinx import Sphinx
from isogloss.frontends.token_stream import TokenStream

# `tokens=` chooses the first of these that claims its value.
SOURCES: dict[str, type[Source]] = {
    source.name: source for source in (Mfcc, Encoder, Sphinx, Ctc, But, Classifier, TokenStream)
}
