#include "tests/programs/seeded.h"

#include <string.h>
#include <sys/param.h>

// SplitMix64's finaliser.
uint64_t seeded_word(uint64_t seed, uint64_t index)
{
    uint64_t word = (seed << 40U) + seed + (index + 1) * 0x9e3779b97f4a7c15U;
    word = (word ^ (word >> 30U)) * 0xbf58476d1ce4e5b9U;
    word = (word ^ (word >> 27U)) * 0x94d049bb133111ebU;
    return word ^ (word >> 31U);
}

void seeded_fill(uint64_t seed, uint64_t offset, char *data, size_t length)
{
    for (size_t done = 0; done < length;) {
        uint64_t word = seeded_word(seed, (offset + done) / sizeof word);
        size_t skip = (offset + done) % sizeof word;
        size_t step = MIN(sizeof word - skip, length - done);
        if (step == sizeof word)
            memcpy(data + done, &word, sizeof word);
        else
            memcpy(data + done, (char *)&word + skip, step);
        done += step;
    }
}

bool seeded_matches(uint64_t seed, uint64_t offset, const char *data, size_t length)
{
    char expected[4096];
    for (size_t done = 0; done < length; done += sizeof expected) {
        size_t step = MIN(sizeof expected, length - done);
        seeded_fill(seed, offset + done, expected, step);
        if (memcmp(expected, data + done, step) != 0)
            return false;
    }
    return true;
}
