/* What a tracer costs here is the least that it can. */
int main(void) { return 0; }
