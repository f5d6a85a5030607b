"""`buildaudit profile`: recording a command, and measuring its costliest kernels."""
