/* What no evaluator of a table can avoid: reading a point, and one line of the table, and writing a
   result. The points lie in the unit cube. */
#include <stddef.h>

#define FLOOR_OF(inputs)                                                                          \
    void floor_of_##inputs(const double *restrict points, const double *restrict table,          \
                           double *restrict values, size_t count, size_t lines)                  \
    {                                                                                             \
        for (size_t point = 0; point < count; point++, points += inputs) {                        \
            double sum = table[8 * (long)(points[0] * (double)lines)];                            \
            for (int input = 1; input < inputs; input++) sum += points[input];                    \
            values[point] = sum;                                                                  \
        }                                                                                         \
    }

FLOOR_OF(1)
FLOOR_OF(2)
FLOOR_OF(3)
