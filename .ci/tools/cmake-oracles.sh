# The build tools that the tests of build directories and Fortran compare with.
apt_install autoconf automake libtool gfortran
