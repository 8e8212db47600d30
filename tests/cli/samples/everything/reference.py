import numpy as np

Summary = np.dtype([("row", np.int16), ("sum", np.float64)], align=True)
