package java.sigwalk;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;

/**
 * In a static final field, this compiles to a plain call of the first method that it finds. That method's class can
 * then never be unloaded, so it is only for a server's own classes.
 */
final class DirectGetter extends Getter {
    @Stable
    private Class<?> type;
    @Stable
    private MethodHandle handle;

    DirectGetter(String name, Class<?>... parameters) {
        super(name, parameters);
    }

    private boolean isDirect(Object target) {
        return handle != null && type != null && type.isInstance(target);
    }

    @Override
    boolean fits(Object target) {
        return isDirect(target) || super.fits(target);
    }

    @Override
    Object of(Object target, Object... arguments) throws ReflectiveOperationException {
        if (!isDirect(target)) {
            return reflect(target, arguments);
        }
        try {
            return (Object) handle.invokeExact(target, arguments);
        } catch (Throwable thrown) {
            throw new InvocationTargetException(thrown);
        }
    }

    private Object reflect(Object target, Object[] arguments) throws ReflectiveOperationException {
        if (handle == null && super.fits(target)) {
            bind(get(target.getClass()));
        }
        return super.of(target, arguments);
    }

    private synchronized void bind(Method method) throws IllegalAccessException {
        if (handle == null) {
            MethodHandle exact = MethodHandles.publicLookup().unreflect(method);
            handle = exact.asType(exact.type().generic()).asSpreader(Object[].class, method.getParameterCount());
            type = method.getDeclaringClass();
        }
    }
}
