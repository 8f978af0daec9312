from .episode import Episode as Episode
from .episode import build_episode as build_episode
from .errors import DamagedDataError as DamagedDataError
from .errors import RanniError as RanniError
from .revision import Revision as Revision
from .revision import open_dataset as open_dataset
from .sql import query as query
from .writer import add_episodes as add_episodes
