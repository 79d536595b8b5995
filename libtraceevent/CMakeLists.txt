mixtrace_component(kernel LINKS mixtrace_utils)
mixtrace_stand_in(kernel traceevent page_decoder_absent.cpp REPLACES page_decoder.cpp
                  LINKS PkgConfig::traceevent)
