from .api import load as load
from .api import train as train
from .api import tune as tune
from .result import Result as Result
