# Builds the examples against an installed gradlet: cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.25)
project(gradlet_examples LANGUAGES C CXX)

find_package(gradlet REQUIRED)

add_executable(train train.cpp)
target_link_libraries(train PRIVATE gradlet::gradlet)

add_executable(train_static train.cpp)
target_link_libraries(train_static PRIVATE gradlet::static)

add_executable(step step.c)
target_link_libraries(step PRIVATE gradlet::gradlet)
