! Loads a model with libmulnet, and prints its outputs and their gradients in the middle of its box.
!
!     gfortran load.f90 $(pkg-config --libs mulnet) && ./a.out model.json
program load
    use, intrinsic :: iso_c_binding
    implicit none

    abstract interface
        integer(c_size_t) function counting(model) bind(c)
            import
            type(c_ptr), value :: model
        end function
        integer(c_intptr_t) function batch(model, points, count, results, outside, threads) bind(c)
            import
            type(c_ptr), value :: model
            real(c_double), intent(in) :: points(*)
            integer(c_size_t), value :: count
            real(c_double), intent(out) :: results(*)
            integer(c_int), value :: outside, threads
        end function
    end interface
    procedure(counting), bind(c) :: mulnet_inputs, mulnet_outputs
    procedure(batch), bind(c) :: mulnet_eval, mulnet_gradient
    interface
        type(c_ptr) function mulnet_load(path) bind(c)
            import
            character(kind=c_char), intent(in) :: path(*)
        end function
        integer(c_int) function mulnet_bounds(model, input, low, high) bind(c)
            import
            type(c_ptr), value :: model
            integer(c_size_t), value :: input
            real(c_double), intent(out) :: low, high
        end function
        subroutine mulnet_free(model) bind(c)
            import
            type(c_ptr), value :: model
        end subroutine
    end interface

    character(4096) :: path
    type(c_ptr) :: model
    integer(c_size_t) :: k
    integer :: input
    real(c_double) :: low, high

    call get_command_argument(1, path)
    model = mulnet_load(trim(path) // c_null_char)
    if (.not. c_associated(model)) error stop "the model could not be loaded"
    call describe(mulnet_inputs(model), mulnet_outputs(model))
    call mulnet_free(model)

contains

    subroutine describe(inputs, outputs)
        integer(c_size_t), intent(in) :: inputs, outputs
        real(c_double) :: point(inputs), values(outputs), gradients(inputs, outputs)
        do k = 1, inputs
            if (mulnet_bounds(model, k - 1, low, high) /= 0) error stop "there is no such input"
            point(k) = (low + high) / 2
        end do
        ! Each returns the number of points outside the domain, or -1.
        if (mulnet_eval(model, point, 1_c_size_t, values, 0, 1) /= 0) error stop "no value"
        if (mulnet_gradient(model, point, 1_c_size_t, gradients, 0, 1) /= 0) error stop "no gradient"
        do k = 1, outputs
            print "(a, es23.15)", "value", values(k)
            print "(a, es23.15)", ("  slope", gradients(input, k), input = 1, int(inputs))
        end do
    end subroutine
end program
