import java.io.DataOutputStream;
import java.io.File;
import java.io.IOException;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.commons.ClassRemapper;
import org.objectweb.asm.commons.Remapper;

/**
 * Lays out the classes of sigwalk.jar. Usage: Shade CLASSES ASM-JARS OUTPUT
 *
 * <p>The part of ASM that is used moves to a package of ours, so that it never meets a program's own. The hooks become
 * one resource, which no class loader tries to define: their count, and then the name, size and bytes of each.
 */
public final class Shade extends Remapper {
    private static final String ASM = "org/objectweb/asm/";
    private static final String HOOKS = "java/sigwalk/";

    private final TreeMap<String, Path> sources = new TreeMap<>();
    private final TreeMap<String, byte[]> hooks = new TreeMap<>();
    private final TreeSet<String> wanted = new TreeSet<>();
    private final List<String> unwritten = new ArrayList<>();

    @Override
    public String map(String name) {
        if (name.equals(HOOKS + "Hidden") || name.equals(HOOKS + "Stable")) {
            return "jdk/internal/vm/annotation/" + name.substring(HOOKS.length());
        }
        if (sources.containsKey(name) && wanted.add(name)) {
            unwritten.add(name);
        }
        return name.startsWith(ASM) ? "sigwalk/asm/" + name.substring(ASM.length()) : name;
    }

    private void find(Path root) throws IOException {
        try (Stream<Path> files = Files.walk(root)) {
            files.filter(file -> file.toString().endsWith(".class"))
                    .forEach(file -> sources.put(root.relativize(file).toString().replace(".class", ""), file));
        }
    }

    private void write(Path output) throws IOException {
        while (!unwritten.isEmpty()) {
            String name = unwritten.remove(0);
            ClassWriter writer = new ClassWriter(0);
            new ClassReader(Files.readAllBytes(sources.get(name))).accept(new ClassRemapper(writer, this),
                    name.startsWith(ASM) ? ClassReader.SKIP_DEBUG : 0);
            if (name.startsWith(HOOKS)) {
                hooks.put(name, writer.toByteArray());
            } else {
                Path file = output.resolve(map(name) + ".class");
                Files.createDirectories(file.getParent());
                Files.write(file, writer.toByteArray());
            }
        }
        try (DataOutputStream out = new DataOutputStream(Files.newOutputStream(output.resolve("sigwalk/hooks")))) {
            out.writeInt(hooks.size());
            while (!hooks.isEmpty()) {
                writeHook(hooks.firstKey(), out);
            }
        }
    }

    /** A superclass must be defined before its subclasses. */
    private void writeHook(String name, DataOutputStream out) throws IOException {
        byte[] bytes = hooks.remove(name);
        if (bytes != null) {
            writeHook(new ClassReader(bytes).getSuperName(), out);
            out.writeUTF(name);
            out.writeInt(bytes.length);
            out.write(bytes);
        }
    }

    public static void main(String[] arguments) throws IOException {
        Shade shade = new Shade();
        shade.find(Paths.get(arguments[0]));
        shade.sources.keySet().stream().filter(name -> !name.endsWith("package-info")).forEach(shade::map);
        for (String jar : arguments[1].split(File.pathSeparator)) {
            FileSystem files = FileSystems.newFileSystem(Paths.get(jar), (ClassLoader) null);
            shade.find(files.getPath("/"));
        }
        shade.write(Paths.get(arguments[2]));
    }
}
