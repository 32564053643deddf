package sigwalk;

/** Says where in a class a hook is called, and with what. */
final class Rule {
    enum Kind {
        /** Calls the hook first. */
        BEFORE,
        /** Calls it before each return. */
        AFTER,
        /** Calls it first, and Spans.end with its result however the method ends. */
        IN_SPAN,
        /** Calls it first, and the `exit` of its class with its result however the method ends. */
        SERVING,
        /** As SERVING, but `threw` in place of `exit` for an exception. */
        SERVING_OR_THROWING,
        /** Replaces a Runnable argument with the hook's result. */
        WRAP,
        /** Has the hook make each of the method's calls of Runnable.run. */
        RUN
    }

    static final char THIS = 't';
    static final char RESULT = 'r';
    static final char NAME = 'n';

    final Kind kind;
    final String hookClass;
    final String hook;
    /** THIS, an argument's digit, the kept NAME of the method, or first of all its RESULT. */
    final String arguments;
    final boolean isOfUser;

    private final String classes;
    private final String methods;
    private final String descriptors;

    /** Each of the first three may have stars. */
    Rule(String classes, String methods, String descriptors, Kind kind, String hook, String arguments) {
        this.classes = classes;
        this.methods = methods;
        this.descriptors = descriptors;
        this.kind = kind;
        this.hookClass = "java/sigwalk/" + hook.substring(0, hook.indexOf('.'));
        this.hook = hook.substring(hook.indexOf('.') + 1);
        this.arguments = arguments;
        this.isOfUser = arguments.indexOf(NAME) >= 0;
    }

    /** For the option span. */
    static Rule marking(String pattern) {
        int dot = pattern.lastIndexOf('.');
        return new Rule(pattern.substring(0, dot).replace('.', '/'), pattern.substring(dot + 1), "*", Kind.IN_SPAN,
                "Spans.begin", String.valueOf(NAME));
    }

    boolean fitsClass(String name) {
        return matches(classes, 0, name, 0) && !(isOfUser && Rules.isCore(name));
    }

    boolean fitsMethod(String name, String descriptor) {
        return matches(methods, 0, name, 0) && matches(descriptors, 0, descriptor, 0)
                && !(name.startsWith("<") && (isOfUser || !name.equals(methods)));
    }

    private static boolean matches(String pattern, int from, String text, int at) {
        int star = pattern.indexOf('*', from);
        int size = (star < 0 ? pattern.length() : star) - from;
        if (!text.regionMatches(at, pattern, from, size)) {
            return false;
        }
        if (star < 0 || star == pattern.length() - 1) {
            return star >= 0 || at + size == text.length();
        }
        char next = pattern.charAt(star + 1);
        for (int rest = at + size; rest <= text.length(); rest++) {
            if ((next == '*' || (rest < text.length() && text.charAt(rest) == next))
                    && matches(pattern, star + 1, text, rest)) {
                return true;
            }
        }
        return false;
    }
}
