cmake_minimum_required(VERSION 3.24)
project(Embed LANGUAGES CXX)

find_package(Tilewright 0.1 REQUIRED CONFIG)
add_executable(embed main.cpp)
target_link_libraries(embed PRIVATE Tilewright::Driver)
