from .data.log import EventLog as EventLog
from .data.reading import read_events as read_events
from .errors import DriftrecError as DriftrecError
from .errors import InputError as InputError
from .errors import ModelFileError as ModelFileError
from .errors import TooLargeError as TooLargeError
from .errors import UnsupportedError as UnsupportedError
from .models.base import Model as Model
from .models.base import load as load
from .models.eupd_ctf import EUPDCTF as EUPDCTF
from .models.explanation import Explanation as Explanation
from .models.registry import create as create
from .models.rt import RT as RT

__version__: str
from .data.simulate import simulate as simulate
