cmake_minimum_required(VERSION 3.19)
project(app C)
add_executable(app main.c)
target_link_options(app PRIVATE -s)
