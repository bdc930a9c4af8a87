"""Top-1 accuracy in % as the paper reports it, on its own data, at `PAPER_SNRS_DB`.

C. J. Vaca-Rubio, K. Vandikas, A. Vulgarakis Feljan, "Semantic CSI Feedback for Beam Selection: When
Task-Aware Embeddings from Sparse Pilots Outperform Full-Bandwidth Reconstruction".
"""

import math

PAPER_SNRS_DB = (-5.0, 5.0, 10.0, 15.0, 30.0, math.inf)
PUBLISHED_TOP1 = {
    ("full", "SF", "Direct"): (63.1, 78.5, 79.9, 80.1, 80.3, 80.2),
    ("full", "SF", "CsiNet"): (3.9, 5.2, 5.1, 5.2, 4.5, 4.5),
    ("full", "SF", "Semantic"): (61.0, 81.0, 83.2, 83.2, 83.6, 83.5),
    ("full", "AD", "Direct"): (58.2, 64.5, 68.6, 72.5, 76.2, 76.5),
    ("full", "AD", "CsiNet"): (3.5, 3.9, 4.8, 4.7, 5.0, 5.0),
    ("full", "AD", "Semantic"): (58.8, 63.0, 68.1, 71.9, 75.8, 75.9),
    ("pilots", "SF", "Direct"): (50.2, 69.8, 70.6, 71.3, 71.7, 71.6),
    ("pilots", "SF", "CsiNet"): (2.7, 3.1, 3.5, 3.6, 4.0, 3.8),
    ("pilots", "SF", "Semantic"): (17.8, 62.4, 66.8, 68.6, 69.2, 69.3),
    ("pilots", "AD", "Direct"): (66.3, 83.5, 85.8, 85.2, 85.6, 85.5),
    ("pilots", "AD", "CsiNet"): (1.7, 2.3, 2.5, 2.6, 2.7, 2.7),
    ("pilots", "AD", "Semantic"): (71.4, 86.9, 88.6, 88.5, 89.0, 89.1),
    ("interpolated", "SF", "Direct"): (38.7, 62.3, 63.8, 64.2, 64.2, 64.3),
    ("interpolated", "SF", "CsiNet"): (2.3, 3.2, 3.1, 3.9, 3.6, 3.5),
    ("interpolated", "SF", "Semantic"): (11.2, 48.7, 60.1, 61.8, 63.4, 63.5),
    ("interpolated", "AD", "Direct"): (55.4, 80.5, 82.6, 83.1, 83.4, 83.6),
    ("interpolated", "AD", "CsiNet"): (2.6, 2.7, 2.6, 2.7, 2.0, 2.0),
    ("interpolated", "AD", "Semantic"): (49.8, 80.2, 83.2, 84.2, 84.2, 84.2),
}
PUBLISHED_BEST = PUBLISHED_TOP1["pilots", "AD", "Semantic"]
