cmake_minimum_required(VERSION 3.13)
project(user C)

find_package(PkgConfig REQUIRED)
pkg_check_modules(HUGEPIN REQUIRED IMPORTED_TARGET hugepin)

add_executable(user user.c)
target_link_libraries(user PkgConfig::HUGEPIN)
