/* Sets the constructors of the user's objects aside, so that loader.cpp can run them afresh for each example. */
SECTIONS {
    .harness_constructors : {
        harness_constructors = .;
        KEEP(*unit*.o(SORT_BY_INIT_PRIORITY(.init_array.*)))
        KEEP(*unit*.o(.init_array))
        harness_constructors_end = .;
        QUAD(0)
    }
} INSERT AFTER .data;
