channels: [conda-forge]
dependencies:
  - python=3.11
  - httpx=0.28
  - langgraph=1.1
