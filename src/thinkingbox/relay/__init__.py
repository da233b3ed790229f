"""The model relay: an address for each trial, through which an outside agent or an app asks its model."""
