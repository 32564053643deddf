package sigwalk;

import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.lang.instrument.UnmodifiableClassException;
import java.security.ProtectionDomain;
import java.sigwalk.Spans;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** Applies the rules to each class that they name. One that cannot be changed is left as it is. */
final class Transformer implements ClassFileTransformer {
    private final Instrumentation instrumentation;
    private final boolean isLate;
    private final Set<String> marked = new HashSet<>();
    private volatile Rule[] rules = {};

    Transformer(Instrumentation instrumentation, boolean isLate) {
        this.instrumentation = instrumentation;
        this.isLate = isLate;
    }

    /** Takes "on", "off" and the patterns of methods. What is marked stays so. */
    void mark(String[] marks) {
        boolean isFirst = rules.length == 0;
        List<Rule> added = isFirst ? Rules.handOffs(isLate) : new ArrayList<Rule>();
        for (String mark : marks) {
            if (mark.equals("off") || !marked.add(mark)) {
                continue;
            }
            if (mark.equals("on")) {
                added.addAll(Rules.requests());
            } else {
                added.add(Rule.marking(mark));
            }
        }
        Rule[] fresh = added.toArray(new Rule[0]);
        added.addAll(0, Arrays.asList(rules));
        rules = added.toArray(new Rule[0]);
        if (isFirst) {
            instrumentation.addTransformer(this, true);
        }
        for (Class<?> loaded : instrumentation.getAllLoadedClasses()) {
            if (fitting(fresh, loaded.getName().replace('.', '/')) != null
                    && instrumentation.isModifiableClass(loaded)) {
                retransform(loaded);
            }
        }
    }

    private void retransform(Class<?> loaded) {
        try {
            instrumentation.retransformClasses(loaded);
        } catch (UnmodifiableClassException | RuntimeException | LinkageError | InternalError failure) {
            leaveAlone(loaded.getName(), failure);
        }
    }

    private static void leaveAlone(String name, Throwable failure) {
        Spans.log(name.replace('/', '.') + " is left without spans: " + failure);
    }

    /** Null if there are none, as for nearly every class. */
    private static List<Rule> fitting(Rule[] rules, String name) {
        if (!Rules.mayFit(name)) {
            return null;
        }
        List<Rule> found = null;
        for (Rule rule : rules) {
            if (rule.fitsClass(name)) {
                found = found == null ? new ArrayList<Rule>() : found;
                found.add(rule);
            }
        }
        return found;
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> redefined, ProtectionDomain domain,
            byte[] bytes) {
        List<Rule> found = name == null || name.isEmpty() ? null : fitting(rules, name);
        try {
            return found == null ? null : Weaver.weave(name, bytes, found);
        } catch (RuntimeException | LinkageError failure) {
            leaveAlone(name, failure);
            return null;
        }
    }
}
