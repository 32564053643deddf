package sigwalk;

import java.sigwalk.Spans;
import java.util.concurrent.ConcurrentHashMap;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.commons.GeneratorAdapter;
import sigwalk.Rule.Kind;

/** Adds one rule's calls to one method. */
final class Advice extends GeneratorAdapter {
    private static final String OBJECT = "Ljava/lang/Object;";
    private static final String RUNNABLE = "Ljava/lang/Runnable;";
    /** So that a class that is loaded again and again takes no more of the library's memory. */
    private static final ConcurrentHashMap<String, Long> KEPT_NAMES = new ConcurrentHashMap<>();

    private final Rule rule;
    private final String spanName;
    private final boolean hasFrames;
    private final Label body = new Label();
    private int state = -1; // the local that holds the hook's result, if the method's ends need it

    Advice(MethodVisitor next, int access, String descriptor, Rule rule, String spanName, boolean hasFrames) {
        super(Opcodes.ASM9, next, access, spanName, descriptor);
        this.rule = rule;
        this.spanName = spanName;
        this.hasFrames = hasFrames;
    }

    private long keptName() {
        Long kept = KEPT_NAMES.get(spanName);
        if (kept == null) {
            kept = Spans.keep(spanName);
            KEPT_NAMES.put(spanName, kept);
        }
        return kept;
    }

    private void callHook(String parameter, String result) {
        StringBuilder descriptor = new StringBuilder("(");
        for (char argument : rule.arguments.toCharArray()) {
            if (argument == Rule.NAME) {
                push(keptName());
            } else if (argument == Rule.RESULT) {
                dup();
            } else if (argument == Rule.THIS) {
                loadThis();
            } else {
                loadArg(argument - '0');
            }
            descriptor.append(argument == Rule.NAME ? "J" : parameter);
        }
        call(rule.hookClass, rule.hook, descriptor + ")" + result);
    }

    private void call(String owner, String name, String descriptor) {
        mv.visitMethodInsn(Opcodes.INVOKESTATIC, owner, name, descriptor, false);
    }

    private void callEnd(boolean hasThrown) {
        loadLocal(state);
        if (rule.kind == Kind.IN_SPAN) {
            call("java/sigwalk/Spans", "end", "(J)V");
        } else {
            call(rule.hookClass, hasThrown && rule.kind == Kind.SERVING_OR_THROWING ? "threw" : "exit",
                    "(" + OBJECT + ")V");
        }
    }

    @Override
    public void visitCode() {
        super.visitCode();
        if (rule.kind == Kind.BEFORE) {
            callHook(OBJECT, "V");
        } else if (rule.kind == Kind.WRAP) {
            callHook(RUNNABLE, RUNNABLE);
            storeArg(rule.arguments.charAt(0) - '0');
        } else if (rule.kind != Kind.AFTER && rule.kind != Kind.RUN) {
            String result = rule.kind == Kind.IN_SPAN ? "J" : OBJECT;
            callHook(OBJECT, result);
            state = newLocal(Type.getType(result));
            storeLocal(state);
            mark(body);
        }
    }

    @Override
    public void visitInsn(int opcode) {
        if (opcode >= Opcodes.IRETURN && opcode <= Opcodes.RETURN) {
            if (state >= 0) {
                callEnd(false);
            } else if (rule.kind == Kind.AFTER) {
                callHook(OBJECT, "V");
            }
        }
        super.visitInsn(opcode);
    }

    @Override
    public void visitMethodInsn(int opcode, String owner, String name, String descriptor, boolean isInterface) {
        if (rule.kind == Kind.RUN && owner.equals("java/lang/Runnable") && name.equals("run")) {
            call(rule.hookClass, rule.hook, "(" + RUNNABLE + ")V");
        } else {
            super.visitMethodInsn(opcode, owner, name, descriptor, isInterface);
        }
    }

    /** The handler is added last, so that the method's own come first. */
    @Override
    public void visitMaxs(int maxStack, int maxLocals) {
        if (state >= 0) {
            Label handler = mark();
            visitTryCatchBlock(body, handler, handler, null);
            if (hasFrames) {
                visitFrame(Opcodes.F_NEW, 0, new Object[0], 1, new Object[] {"java/lang/Throwable"});
            }
            callEnd(true);
            throwException();
        }
        super.visitMaxs(maxStack, maxLocals);
    }
}
