cmake_minimum_required(VERSION 3.25)
project(my_ingot LANGUAGES CXX)

find_package(ingot 0.1 REQUIRED)

add_executable(my-ingot main.cpp)
target_link_libraries(my-ingot PRIVATE ingot::ingot)
