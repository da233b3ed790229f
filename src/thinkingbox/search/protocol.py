"""What the search process and the runs that hold it agree on.

A lease is a GET whose reply never ends. Each line of it is `{event, model, message}`: `installing`, `downloading`,
then `ready` or `failed`, then an `outage` for every search that failed through no fault of the caller. In between,
`embedding` and `embedded` bracket each time in which searches wait for new documents.

A view is a private set of collections, for whoever connects from its loopback address. A POST makes one, as a copy
of the view that `of` names or else empty. A GET gives the names of its collections and documents.
"""

import os

HOST = "127.0.0.1"
MOST_MB = 8
LEASE_PATH = "/thinkingbox/lease"
VIEWS_PATH = "/thinkingbox/views"
OURS_HEADER = "X-Thinkingbox-Search"
DEFAULT_MODEL = "sentence-transformers/all-mpnet-base-v2"
INSTALLING = "Installing the libraries that search needs. This happens once."
THREADS = max(1, min(4, (os.cpu_count() or 1) // 2))
"""For the arithmetic of one embedding. The trials need the other cores."""
