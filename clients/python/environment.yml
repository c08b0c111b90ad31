# What checks, builds and tests the client, on the oldest Python that it supports.
channels: [conda-forge]
dependencies:
  - python=3.11
  - httpx=0.28
  - hatchling=1.32
  - mypy=2.3
  - pip
  - pytest=9
  - ruff=0.16
