// Has names and strings that would be markup, a formula or a terminal's command if let through.
// Only clang's assembler takes such names.

int markup(const char* text) __asm__("<b>&;x\"y#%%`");
int formula(void) __asm__("=SUM(A1,B1)");

int markup(const char* text) { return text[0]; }
int formula(void) { return 1; }

int main(void) { return markup("</pre><script>\"\\\033[2J\n\xff") + formula() == 0; }
