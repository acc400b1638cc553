from .api import Result as Result
from .api import load as load
from .api import tune as tune
