#include "ingot/ingot.h"

int main(int argc, char** argv) { ingot::run_command_line(argc, argv); }
