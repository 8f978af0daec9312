from .twin.fidelity import evaluate_twin as evaluate_twin
from .twin.fit import train_twin as train_twin
from .twin.tables import Twin as Twin
