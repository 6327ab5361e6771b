import gc

import jax
import matplotlib as mpl
from hypothesis import settings

gc.set_threshold(100_000)  # traces pile up over a run, and collecting among them often is slow
mpl.use("agg")
jax.config.update("jax_num_cpu_devices", 3)  # they are shared only by a long job, or when asked for

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
