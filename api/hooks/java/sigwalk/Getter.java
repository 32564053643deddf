package java.sigwalk;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;

/** Calls a method by its name on objects of classes that the boot loader cannot see. */
class Getter extends ClassValue<Method> {
    private final String name;
    private final Class<?>[] parameters;

    Getter(String name, Class<?>... parameters) {
        this.name = name;
        this.parameters = parameters;
    }

    boolean fits(Object target) {
        return get(target.getClass()) != null;
    }

    Object of(Object target, Object... arguments) throws ReflectiveOperationException {
        Method method = get(target.getClass());
        if (method == null) {
            throw new NoSuchMethodException(target.getClass().getName() + "." + name);
        }
        return method.invoke(target, arguments);
    }

    String text(Object target, Object... arguments) throws ReflectiveOperationException {
        Object value = of(target, arguments);
        return value == null ? null : value.toString();
    }

    /** Null if there is none. It is the most general public one, since the class itself may be closed to us. */
    @Override
    protected Method computeValue(Class<?> type) {
        Method found = type.getSuperclass() == null ? null : computeValue(type.getSuperclass());
        for (Class<?> each : type.getInterfaces()) {
            found = found == null ? computeValue(each) : found;
        }
        if (found != null || !Modifier.isPublic(type.getModifiers())) {
            return found;
        }
        try {
            return type.getDeclaredMethod(name, parameters);
        } catch (NoSuchMethodException absent) {
            return null;
        }
    }
}
