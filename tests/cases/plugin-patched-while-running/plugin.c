unsigned next(const unsigned* p) { return *p * 5 + 1; }
