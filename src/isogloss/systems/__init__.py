"""Features to scores. A new system is one file and one line in `SYSTEMS`."""

from isogloss.systems.base import System
from isogloss.systems.classifier import ClassifierSystem
from isogloss.systems.gmm import GmmSystem
from isogloss.systems.gmm_svm import GmmSvm
from isogloss.systems.gmm_ubm import GmmUbm
from isogloss.systems.kld_gmm import KldGmm
from isogloss.systems.pooled import Pooled
from isogloss.systems.prlm import Prlm
from isogloss.systems.prsvm import Prsvm

SYSTEMS: dict[str, type[System]] = {
    system.name: system
    for system in (GmmSystem, KldGmm, GmmUbm, GmmSvm, Pooled, Prsvm, Prlm, ClassifierSystem)
}

# Names for several systems fused. An option goes to each part that has it.
_SUPERVECTOR = (
    "gmm-svm:frames=encoder,mixtures=128,dims=256,align=48,measure=both,pauses=false,augment=1,"
    "invariance=5"
)
BUNDLES: dict[str, tuple[str, ...]] = {
    "encoder": (_SUPERVECTOR, "pooled:frames=encoder,augment=1"),
    "supervector": (_SUPERVECTOR,),
}
DEFAULT_SYSTEM, DEFAULT_TOKEN_SYSTEM = "encoder", "prsvm"
