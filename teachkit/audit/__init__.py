"""Is the robustness real?

The worst case over many attacks, and the signs of gradient masking.
"""

from teachkit.audit.audit import audit
from teachkit.audit.brackets import Bracket, bracket
from teachkit.audit.report import AuditReport, Stage

__all__ = ["AuditReport", "Bracket", "Stage", "audit", "bracket"]
