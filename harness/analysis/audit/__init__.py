"""`audit`: what is wrong with the tests themselves. It makes no agent or judge call."""

from harness.analysis.audit.findings import AuditFinding
from harness.analysis.audit.sources import Audit, audit_folder, audit_row, audit_store

__all__ = ["Audit", "AuditFinding", "audit_folder", "audit_row", "audit_store"]
