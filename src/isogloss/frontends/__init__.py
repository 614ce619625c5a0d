"""Audio to frames or tokens. A new front end is one file and one line in `FRONT_ENDS`."""

from isogloss.frontends.base import FrontEnd
from isogloss.frontends.but import But
from isogloss.frontends.ctc import Ctc
from isogloss.frontends.encoder import Encoder
from isogloss.frontends.given import Given
from isogloss.frontends.mfcc import Mfcc
from isogloss.frontends.sphinx import Sphinx

FRONT_ENDS: dict[str, type[FrontEnd]] = {
    front_end.name: front_end for front_end in (Mfcc, Encoder, But, Sphinx, Ctc, Given)
}
