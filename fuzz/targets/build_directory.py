"""A CMake build directory: its cache, makefiles, and link, FindCUDA and install scripts."""

from buildaudit.frontends.build_dir.build_directory import read_build_directory
from buildaudit.model.build import Request
from fuzz.folders import folder_of

_FILES = {
    "CMakeCache.txt": b"CMAKE_GENERATOR:INTERNAL=Unix Makefiles\nCMAKE_C_FLAGS:STRING='-s '\n",
    "CMakeFiles/Makefile2": b"all: a/all\na/all:\n\t$(MAKE) -f a/build.make a/build\n",
    "a/flags.make": b"C_FLAGS = -s -DA=\\#$$\n",
    "a/build.make": b"a/build: x\\ y.o\nx\\ y.o:\n\tcd a && cc $(C_FLAGS) -o x.o -c x.c\n"
    b"\tcmake -E cmake_link_script link.txt\n\tcmake -E __run_co_compile -- cc -c y.c\n"
    b"\tcmake -E __run_co_compile --\n"
    b"\tcmake -D generated_file:STRING=k.o -P k.cmake\n\tcmake -DF=a -P cmake_install.cmake\n",
    "link.txt": b'cc -s "x y.o" -o app\n',
    "k.cmake": b'set(CUDA_NVCC_EXECUTABLE "nvcc")\nset(source_file k.cu)\n'
    b"set(CUDA_NVCC_FLAGS -G;-O3 ;; ${x})\nset(CMAKE_HOST_FLAGS [==[-g]==])\n",
    "cmake_install.cmake": b'set(CMAKE_INSTALL_CONFIG_NAME "Release")\ninclude(k.cmake)\n'
    b'file(INSTALL DESTINATION "${P}" TYPE EXECUTABLE FILES a)\n'
    b'if(CMAKE_INSTALL_CONFIG_NAME MATCHES "^([Aa])$")\nelseif(X)\nelse()\n'
    b"execute_process(COMMAND strip ${F} WORKING_DIRECTORY a)\nendif()\n",
}


def seeds():
    return [b"\f".join(_FILES.values())]


def run(data):
    with folder_of(_FILES, data) as folder:
        read_build_directory(folder, Request())
