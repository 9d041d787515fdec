"""The fast detectors, by the names that PyGOD's classes have in lower case."""

from ..base import Detector
from .adone import AdONE
from .anomalous import ANOMALOUS
from .anomalydae import AnomalyDAE
from .card import CARD
from .cola import CoLA
from .conad import CONAD
from .dmgd import DMGD
from .dominant import DOMINANT
from .done import DONE
from .gaan import GAAN
from .gadnr import GADNR
from .gae import GAE
from .guide import GUIDE
from .ocgnn import OCGNN
from .one import ONE
from .radar import Radar
from .scan import SCAN

DETECTORS: dict[str, type[Detector]] = {
    "adone": AdONE,
    "anomalous": ANOMALOUS,
    "anomalydae": AnomalyDAE,
    "card": CARD,
    "cola": CoLA,
    "conad": CONAD,
    "dmgd": DMGD,
    "dominant": DOMINANT,
    "done": DONE,
    "gaan": GAAN,
    "gadnr": GADNR,
    "gae": GAE,
    "guide": GUIDE,
    "ocgnn": OCGNN,
    "one": ONE,
    "radar": Radar,
    "scan": SCAN,
}
