"""The cache of model replies: a folder of small files, each the answer to one request of one trial."""
