/*
 * Loads a model with libmulnet, and prints its outputs and their gradients in the middle of its box.
 *
 *     cc load.c $(pkg-config --cflags --libs mulnet) && ./a.out model.json
 */
#include <mulnet.h>
#include <stdio.h>
#include <stdlib.h>

static void fail(void)
{
    fprintf(stderr, "%s\n", mulnet_error());
    exit(1);
}

int main(int count, char **arguments)
{
    mulnet_model *model = mulnet_load(count > 1 ? arguments[1] : "model.json");
    if (!model) fail();
    const size_t inputs = mulnet_inputs(model), outputs = mulnet_outputs(model);
    double point[inputs], values[outputs], gradients[outputs][inputs];
    for (size_t input = 0; input < inputs; input++) {
        double low, high;
        mulnet_bounds(model, input, &low, &high);
        point[input] = (low + high) / 2;
    }
    if (mulnet_eval(model, point, 1, values, MULNET_OUTSIDE_ERROR, 1) < 0) fail();
    if (mulnet_gradient(model, point, 1, gradients[0], MULNET_OUTSIDE_ERROR, 1) < 0) fail();
    for (size_t output = 0; output < outputs; output++) {
        printf("%s = %.15g\n", mulnet_output_name(model, output), values[output]);
        for (size_t input = 0; input < inputs; input++)
            printf("  by %s: %.15g\n", mulnet_input_name(model, input), gradients[output][input]);
    }
    mulnet_free(model);
    return 0;
}
