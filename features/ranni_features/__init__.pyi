from .coaching import coach as coach
from .moves import move_list as move_list
from .moves import openings as openings
from .windows import Windows as Windows
from .windows import dodge_windows as dodge_windows
from .windows_file import read_windows as read_windows
from .windows_file import write_windows as write_windows
from .windows_page import draw_windows as draw_windows
