cmake_minimum_required(VERSION 3.18)
project(scd_edge LANGUAGES CXX)

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_hamming NOMINSIZE bindings.cpp portable.cpp avx2.cpp avx512.cpp neon.cpp)
target_compile_features(_hamming PRIVATE cxx_std_17)

# Only these files may use the newer instructions; bindings.cpp asks the CPU before calling them.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  set_source_files_properties(avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mpopcnt")
  set_source_files_properties(avx512.cpp PROPERTIES COMPILE_OPTIONS
    "-mavx512f;-mavx512vpopcntdq;-mpopcnt")
endif()

install(TARGETS _hamming LIBRARY DESTINATION scd_edge)
