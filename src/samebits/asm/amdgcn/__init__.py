"""AMDGCN assembly text: its syntax, and the audit of its wait states."""
