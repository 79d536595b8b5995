#include <stdlib.h>

int code(const char* text) { return atoi(text); }

int main(int argc, char** argv) { return argc > 1 ? code(argv[1]) : 0; }
