// The least that can be checked, to measure start-up.

volatile int checked;

int main() { checked = 1; }
