"""GeomLoss as an entrant. With PyTorch alone it stores its matrices."""

from typing import Any

import torch
from geomloss.ot import solve_sample


def unbalanced(epsilon: float, rho: float, x: Any, y: Any, values: Any, threshold: float) -> Any:
    """The plan times ``values``. It takes no tolerance, so a tighter threshold gives it more iterations."""
    x, y, values = map(torch.from_numpy, (x, y, values))
    found = solve_sample(x, y, reg=epsilon, unbalanced=rho, max_iter=round(threshold**-0.5))
    return (found.plan @ values).numpy()
