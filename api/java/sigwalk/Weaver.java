package sigwalk;

import java.nio.ByteBuffer;
import java.util.List;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/** Gives each method of a class the advice of the rules that fit it. No other class is loaded or looked at. */
final class Weaver extends ClassVisitor {
    private static final int VERSION_OFFSET = 6;
    private static final int WITHOUT_CODE = Opcodes.ACC_ABSTRACT | Opcodes.ACC_NATIVE;

    private final String className;
    private final List<Rule> rules;
    private final boolean hasFrames;
    private boolean hasChanged;

    private Weaver(ClassWriter writer, String className, List<Rule> rules, boolean hasFrames) {
        super(Opcodes.ASM9, writer);
        this.className = className;
        this.rules = rules;
        this.hasFrames = hasFrames;
    }

    /**
     * Null if no method fits. ASM refuses a version that is newer than itself, although the format has stayed the same
     * since Java 17. So it is shown that version, and throws if it meets something that it does not know.
     */
    static byte[] weave(String className, byte[] bytes, List<Rule> rules) {
        short version = ByteBuffer.wrap(bytes).getShort(VERSION_OFFSET);
        ClassReader reader = new ClassReader(withVersion(bytes.clone(), Math.min(version, Opcodes.V17)));
        ClassWriter writer = new ClassWriter(reader, ClassWriter.COMPUTE_MAXS);
        Weaver weaver = new Weaver(writer, className, rules, version >= Opcodes.V1_6);
        reader.accept(weaver, ClassReader.EXPAND_FRAMES);
        return weaver.hasChanged ? withVersion(writer.toByteArray(), version) : null;
    }

    private static byte[] withVersion(byte[] bytes, int version) {
        return ByteBuffer.wrap(bytes).putShort(VERSION_OFFSET, (short) version).array();
    }

    @Override
    public MethodVisitor visitMethod(int access, String name, String descriptor, String signature, String[] thrown) {
        MethodVisitor method = super.visitMethod(access, name, descriptor, signature, thrown);
        boolean isMarked = false;
        for (Rule rule : rules) {
            boolean isSkipped = rule.isOfUser ? isMarked || (access & Opcodes.ACC_SYNTHETIC) != 0
                    : (access & Opcodes.ACC_BRIDGE) != 0;
            if ((access & WITHOUT_CODE) == 0 && !isSkipped && rule.fitsMethod(name, descriptor)) {
                method = new Advice(method, access, descriptor, rule, className.replace('/', '.') + "." + name,
                        hasFrames);
                isMarked |= rule.isOfUser;
                hasChanged = true;
            }
        }
        return method;
    }
}
