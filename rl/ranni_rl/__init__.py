"""Environments, PPO, training runs and their evaluation."""

import lazy_loader
import wrapt

from ranni_rl.envs.registration import register as _register

# The public names are in __init__.pyi. Each loads on first use, so commands start quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
# At once if Gymnasium is imported already, and otherwise when it is.
wrapt.register_post_import_hook(_register, "gymnasium")
