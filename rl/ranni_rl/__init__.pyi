from .config import TrainConfig as TrainConfig
from .demo import run_demo as run_demo
from .evaluation import evaluate as evaluate
from .prediction import predict as predict
from .run import Run as Run
from .training import train as train
from .verdict import Verdict as Verdict
