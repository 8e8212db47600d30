#pragma once
#include "limits.cuh"

struct Matrix {
    char tag;
    const float* values;
    int rows, cols;
};

struct Summary {
    short row;
    double sum;
};
