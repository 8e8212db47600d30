"""This folder holds the package, `cuda_harness`, and is not installed itself.

From the root of a checkout it hides `cuda_harness.former_name`, so it does that module's job there.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent))
__path__ = [str(Path(__file__).with_name("cuda_harness"))]
