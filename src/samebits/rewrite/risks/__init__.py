"""Where a fault of LLVM 22 can occur. These keep a repair free elsewhere; no proof assumes them.

Each errs towards yes. Repairs visit users first, so a value's users are already in final form.
"""
