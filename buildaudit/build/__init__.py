"""`buildaudit build`: runs any build command, and audits the compilers that it starts."""
