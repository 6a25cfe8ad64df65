"""Where fold jobs run: here, in local processes, on Dask or under torchrun."""
