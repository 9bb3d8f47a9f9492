"""The syntax of PTX and AMDGCN assembly."""
